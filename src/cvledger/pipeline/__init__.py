"""One module for each DVC stage: read files, call the layers below, write files."""
