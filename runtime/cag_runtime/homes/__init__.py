"""What is drawn for a whole home before any use is planned: its weather, and the kind of each day."""
