"""What every command needs: errors, events, and files that are the user's."""
