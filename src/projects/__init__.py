"""What a run over a whole project needs: choosing modules, sharing time, and other machines."""
