"""Options that several commands share."""

import click

device = click.option(
    "--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps."
)
accelerate = click.option(
    "--no-accelerate", "accelerate", flag_value=False, default=True, help="Plain eager float32."
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print only JSON on standard output."
)
