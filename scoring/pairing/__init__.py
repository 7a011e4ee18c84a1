"""Which band meets which actual, and the reason for each row that is not scored."""
