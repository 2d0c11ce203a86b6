"""The main command: a run over modules, their files, and the reports."""
