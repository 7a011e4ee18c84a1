"""The rows of the result tables as typed objects, and what each says by itself."""
