"""Reading the record afterwards: explaining a verdict, exporting, and backing up."""
