"""What only the models that earlier versions stored need. Their results must never change."""
