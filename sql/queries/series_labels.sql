SELECT series, label, value
FROM series_labels
