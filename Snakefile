include: "workflow/Snakefile"


# An included file's default target does not count, so it is named again here.
workflow.default_target = "all"
