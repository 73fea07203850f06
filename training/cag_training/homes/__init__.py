"""What belongs to a whole home: its calendar, the rest of its mains, and the ties between its appliances."""
