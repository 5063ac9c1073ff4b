"""Tables of data, streamed from text files, Parquet, spreadsheets and data frames."""
