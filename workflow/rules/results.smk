# Each entry of `VIEWS` becomes a rule of its name.

for name, entry in VIEWS.items():

    rule:
        name:
            name
        input:
            **entry["input"],
        output:
            **entry["output"],
        log:
            f"<logs>/{name}.log",
        benchmark:
            f"<benchmarks>/{name}.tsv"
        conda:
            ENVIRONMENT
        resources:
            **growing(mem_mb=4000, runtime=30),
        params:
            function=entry["function"],
            arguments=entry["arguments"],
            about=study.about(entry.get("on", "")) if "split" in entry["input"] else None,
        script:
            "../../scripts/view.py"
