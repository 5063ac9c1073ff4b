"""Result records as HTML, figures and terminal text. Nothing here computes statistics."""
