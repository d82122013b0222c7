"""Starting, watching and stopping guests: processes, virtual machines and Nova's servers."""
