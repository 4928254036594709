"""What the models see of a row: its inputs, their lags and averages, and their scales."""
