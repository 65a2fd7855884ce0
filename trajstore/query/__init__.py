"""Reading stores: the catalog, filters, tables and SQL."""
