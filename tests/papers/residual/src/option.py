import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--res_scale", type=float, default=0.1)
defaults = parser.parse_args()
