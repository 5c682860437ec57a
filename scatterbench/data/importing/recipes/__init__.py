"""`--recipe`: the large public sets, with their authors' splits and preprocessing."""
