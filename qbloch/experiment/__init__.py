"""An experiment is a specification and a history of rounds; everything else follows from them."""
