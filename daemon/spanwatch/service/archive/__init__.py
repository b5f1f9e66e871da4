"""The raw data on disk, which is also the queue between acquisition and analysis.

    archive/format                        the version of this layout
    archive/samples/waiting/*.npz         not analysed yet
    archive/samples/2027-01-02/*.npz      analysed; the oldest make way
    archive/samples/kept/REASON/WINDOW/   windows that outlive the ring
    archive/temperatures/2027-01-02.csv
    archive/undated/                      taken while the clock was not set

A piece of samples appears whole or not at all, so there is nothing to repair after a crash.
"""
