"""What a run keeps: its records, the database and the folder that hold them, and the upgrade of older formats."""
