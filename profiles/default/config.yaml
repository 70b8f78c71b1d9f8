# Snakemake reads this by itself, beside any --profile.
rerun-incomplete: true  # After a crash, redo what was under way.
rerun-triggers: [mtime, params, input]  # Reinstalling touches every script, and changes no result.
