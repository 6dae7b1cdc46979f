"""The files of a data folder."""
