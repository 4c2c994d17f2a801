"""Rows in files: text, Parquet, workbooks and JSON, alone or in folders."""
