"""What only models stored by earlier versions need. Nothing fits these any more, and their results must never change."""
