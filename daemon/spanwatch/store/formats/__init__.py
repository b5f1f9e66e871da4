"""The SQL of each format of the database. A released one is never edited: a change is a new one."""
