"""Reading and writing the CSV files that users exchange with vidmod."""
