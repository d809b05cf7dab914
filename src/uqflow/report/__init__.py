"""What figures, tables and the report share: results, names, intervals and text formats."""
