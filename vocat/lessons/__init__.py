"""What a chapter needs to show and save a result, and the papers' figures."""
