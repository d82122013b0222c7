"""Long work. A job is a row, from which a lost message or a killed worker is recovered."""
