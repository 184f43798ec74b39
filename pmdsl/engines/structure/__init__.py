"""Finding the arrows of a network from columns of numbered values."""
