"""The only code that executes what a store holds."""
