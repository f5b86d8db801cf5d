"""The method itself: tensors in, tensors out, on whichever device they are."""
