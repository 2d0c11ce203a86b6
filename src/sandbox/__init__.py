"""Confining a process, and talking to one."""
