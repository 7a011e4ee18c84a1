"""How steps run: the job, executors, retries, failures and values between steps."""
