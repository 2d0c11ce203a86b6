"""The subcommands that build on a campaign."""
