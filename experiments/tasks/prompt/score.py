"""Scores prompt.txt on 20 messages that the seed draws. The model is reached through the variables that evolve sets."""

import csv
import json
import os
import random
import re
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DESKS = ("orders", "workshop", "billing", "safety", "sales")
PROMPT = Path("prompt.txt").read_text()


def desk_for(message: str) -> str:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": message}]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": os.environ["EVOLVE_MODEL"], "messages": messages}).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        answer = json.load(response)["choices"][0]["message"]["content"] or ""
    return ["no desk", *re.findall("|".join(DESKS), answer.lower())][-1]


def main() -> None:
    part = "held-out" if "--held-out" in sys.argv else "search"
    with open("messages.csv", newline="") as file:
        rows = [row | {"number": str(n)} for n, row in enumerate(csv.DictReader(file), 1) if row["part"] == part]
    rows = random.Random(int(os.environ.get("EVOLVE_SEED", "0"))).sample(rows, 20)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(desk_for, (row["message"] for row in rows)))
    right = 0
    for row, answer in zip(rows, answers, strict=True):
        is_right = answer == row["desk"]
        right += is_right
        feedback = "" if is_right else f"{row['message']!r} belongs to {row['desk']}, and went to {answer}."
        print("examples:", json.dumps({f"message {row['number']}": {"score": is_right, "feedback": feedback}}))
    print(f"accuracy: {right / len(rows):.2f}")


if __name__ == "__main__":
    main()
