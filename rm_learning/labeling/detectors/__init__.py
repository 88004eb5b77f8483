"""From one message to the truth of one proposition."""
