"""From the archive to drafts: select, shrink, observe, name, and strengthen against mutants."""
