"""What every feature stands on: the database, transactions, errors and configuration."""
