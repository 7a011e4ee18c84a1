"""Small helpers that know no setting and no feature: errors, months, files, secrets and wording."""
