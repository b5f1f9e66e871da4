"""The work of the `model` commands: from a site file and the user's tables to a calibrated girder or a surrogate."""
