#!/usr/bin/env python3
"""Writes docs/reference/ from the public declarations and /// comments of the headers."""

import argparse
import re
import sys
import textwrap
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from declarations import Declaration, parse_header

ROOT = Path(__file__).resolve().parents[2]
HEADER_DIRECTORY = ROOT / "include" / "layerwise"
OUTPUT_DIRECTORY = ROOT / "docs" / "reference"

# File name, title, and header path prefixes. A header belongs to the page with its longest prefix.
PAGES = [
    ("stacks", "Stacks and the members of every model", ["stack.hpp", "model/", "layers/any_"]),
    ("layers", "Layers", ["layers/"]),
    (
        "networks",
        "Networks and augmentations",
        ["layers/networks/", "network", "policies/warps", "policies/changes"],
    ),
    (
        "training",
        "Training options, observers and policies",
        ["kernels/train/training", "core/observer", "policies/"],
    ),
    ("alc", "Scoring with ALC", ["alc"]),
    ("io", "Files, datasets and saved models", ["io", "datasets"]),
    ("pretrained", "Pretrained encoders", ["pretrained"]),
    ("recipes", "Recipes", ["recipes"]),
    ("labelling", "Labelling", ["labelling"]),
    ("fine-tuning", "Fine-tuning and classifiers", ["finetune"]),
    ("selection", "Model selection and MPI", ["selection", "distributed"]),
    ("reports", "Reports", ["report"]),
    ("core", "Matrices, rows and errors", ["core/", "layerwise.hpp"]),
    (
        "extending",
        "Custom layers: bases, checks and kernels",
        ["check", "simple", "kernels/", "backend/", "model/training/"],
    ),
    ("autodiff", "Variables, and layers that are a loss", ["autodiff", "model/simple/"]),
]

# Members that the library calls on a layer or policy. They are listed only if they have a comment.
HOOK_NAMES = """
    add_energy_gradients append_modules apply backward calibrate compute_energy compute_loss
    constrain curvature decode decode_block descend describe describe_all describe_as
    describe_fixed describe_options encode energy_slope evaluate fit_rows fits_shards
    for_each_inner for_each_parameter for_each_used forget forward handle_fit_request
    highest_rate ignores_offsets initialize inner_inputs inner_rows input_scale invert is_affine
    is_composite is_continuable is_invertible is_marked keeps_sparsity learn learn_more
    list_parameters loss_and_gradients loss_comes_with_gradient loss_slack may_keep_sparsity
    name name_of outputs plan slope units weight_of wiring work_per_row workspace Workspace
"""
INTERNAL_MEMBERS = {
    "continue_rows",
    "discard_training",
    "encode_block",
    "fit_inner_layers",
    "fit_parts",
    "get_routed_layer",
    "handle_partial_fit",
    "named",
    "plan_training",
}
ONCE_MACRO = "LAYERWISE_ONCE "

INDEX_INTRODUCTION = """\
# API reference

Every public name, in the namespace `layerwise`. `docs/tools/generate_reference.py` generates these
pages from the headers: edit the `///` comments there, and run it again.

- A layer inherits `fit`, `transform` and the other common members from
  [Model](stacks.md#model), and a stack inherits `adapt` from [Sequence](stacks.md#sequence).
- A layer's constructor takes its options struct: `PCA{{.components = 8}}` passes a
  [PcaOptions](layers.md#pcaoptions).
- Most layers are aliases: `PCA` is `BasicPCA<float>`, and `BasicPCA<double>` computes in `double`.
- The members that a layer implements for the library, such as `learn` and `encode`, are specified
  in [Extending](../extending.md), and are listed here only where they have a comment.
- Each declaration is under the header that defines it. Users normally include the umbrella header
  that the manual's examples show, such as `<layerwise/layerwise.hpp>` or `<layerwise/io.hpp>`.
"""


def is_listed(declaration: Declaration) -> bool:
    signature = declaration.signature
    if re.match(r"static_assert|LAYERWISE_\w*INSTANCE|friend (class|struct)", signature):
        return False
    is_deduction_guide = f") -> {declaration.name}<" in signature
    if declaration.is_private or is_deduction_guide or signature.endswith("= delete"):
        return False
    # A function that takes or returns a private type is internal. Its constraints may be private.
    prototype = re.sub(r"(?ms)\A(template <.*?>$\s*)?(requires.*?$\s*(?=^\S))?", "", signature)
    return declaration.kind != "function" or "detail::" not in prototype


def is_listed_member(member: Declaration) -> bool:
    is_hook = member.name in HOOK_NAMES.split() and (
        member.kind != "variable" or "static" in member.signature
    )
    is_inherited = member.signature.startswith("using") and "=" not in member.signature
    if member.name in INTERNAL_MEMBERS:
        return False
    return is_listed(member) and not is_inherited and (bool(member.comment) or not is_hook)


def format_code(declaration: Declaration) -> str:
    """Returns the declaration as C++, without function bodies or private members."""
    code = re.sub(r"/\*(\w+)\*/", r"\1", declaration.signature)
    if ONCE_MACRO in code:
        code = code.replace(ONCE_MACRO, "").replace("\n" + " " * len(ONCE_MACRO), "\n")
    if declaration.kind == "class":
        members = [
            "".join(f"/// {line}".rstrip() + "\n" for line in member.comment) + format_code(member)
            for member in declaration.members
            if is_listed_member(member)
        ]
        body = "".join(
            ("\n" if index > 0 and ("\n" in text or "\n" in members[index - 1]) else "")
            + text
            + "\n"
            for index, text in enumerate(members)
        )
        access = " public:\n" if re.search(r"^class ", code, re.MULTILINE) else ""
        code += f" {{\n{access}{textwrap.indent(body, '  ')}}}" if members else " {}"
    return f"{code};  {declaration.trailing_comment}".rstrip()


def format_comment(lines: list[str]) -> str:
    """Returns a comment as Markdown: indented lines become code, and other markup is escaped."""
    text = "\n".join(f"  {line}" if line.startswith("  ") else line for line in lines)
    parts = re.split(r"(`[^`]*`|^ {4}.*)", text, flags=re.MULTILINE)
    parts[::2] = [re.sub(r"[<*]", r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def inherit_members(declaration: Declaration, private_classes: dict[str, Declaration]) -> None:
    """Adds the public members of a class's private base, which has no section of its own."""
    match = re.search(r": public detail::(\w+)", declaration.signature)
    if match and match[1] in private_classes:
        names = {member.name for member in declaration.members}
        for member in private_classes[match[1]].members:
            if member.name == match[1]:
                signature = member.signature.replace(match[1], declaration.name)
                declaration.members.insert(
                    0, replace(member, name=declaration.name, signature=signature)
                )
            elif member.name not in names:
                declaration.members.append(member)


def format_header(header: str, declarations: list[Declaration], headings: list[str]) -> str:
    """Returns the sections of one header, and appends their titles to `headings`."""
    signatures = {declaration.signature for declaration in declarations}
    sections: dict[str, str] = defaultdict(str)
    for declaration in declarations:
        alias = declaration.name.removeprefix("Basic")
        title = alias if f"using {alias} = Basic{alias}<float>" in signatures else declaration.name
        title = title.removeprefix("autodiff::")  # found by argument-dependent lookup
        if declaration.comment[:1] and declaration.comment[0].startswith("Primary template"):
            # It only reports errors, but it has the default template arguments.
            declaration = Declaration(
                "type", title, declaration.signature.split(" : public")[0], []
            )
        if declaration.comment:
            sections[title] += f"\n{format_comment(declaration.comment)}\n"
        sections[title] += f"\n```c++\n{format_code(declaration)}\n```\n"
    headings += sections
    text = "".join(f"\n### {title}\n{body}" for title, body in sections.items())
    return f"\n## [{header}](../../include/layerwise/{header})\n" + text.replace(
        "\n```\n\n```c++\n", "\n\n"
    )


def format_links(stem: str, headings: list[str]) -> str:
    """Returns an alphabetical list of links to the first section of each name on a page."""
    links: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for title in headings:
        anchor = re.sub(r"[^\w-]", "", title).lower()
        suffix = f"-{counts[anchor]}" if counts[anchor] else ""
        counts[anchor] += 1
        links.setdefault(title, f"[{title}]({stem}.md#{anchor}{suffix})")
    return ",\n".join(links[title] for title in sorted(links, key=str.lower))


def find_page(header: str) -> tuple[int, int]:
    """Returns the index in PAGES of the header's page, and that of the prefix that matched."""
    matches = [
        (len(prefix), page_index, prefix_index)
        for page_index, (_, _, prefixes) in enumerate(PAGES)
        for prefix_index, prefix in enumerate(prefixes)
        if header.startswith(prefix)
    ]
    if not matches:
        raise ValueError(f"no prefix in PAGES matches the header '{header}'")
    return max(matches)[1:]


def generate_pages() -> dict[str, str]:
    """Returns the text of each file of the reference, by file name."""
    paths = HEADER_DIRECTORY.rglob("*.hpp")
    headers = sorted(path.relative_to(HEADER_DIRECTORY).as_posix() for path in paths)
    headers.sort(key=find_page)
    parsed = {
        header: parse_header((HEADER_DIRECTORY / header).read_text(encoding="utf-8"))
        for header in headers
    }
    everything = [declaration for header in headers for declaration in parsed[header]]
    private_classes = {
        entry.name: entry for entry in everything if entry.is_private and entry.members
    }
    for declaration in filter(is_listed, everything):
        inherit_members(declaration, private_classes)

    files = {"README.md": INDEX_INTRODUCTION}
    for page_index, (stem, title, _) in enumerate(PAGES):
        text = f"# {title}\n\nPart of the [API reference](README.md), generated from the headers.\n"
        headings: list[str] = []
        for header in headers:
            if find_page(header)[0] == page_index:
                declarations = list(filter(is_listed, parsed[header]))
                text += format_header(header, declarations, headings) if declarations else ""
        files[f"{stem}.md"] = text
        files["README.md"] += f"\n## [{title}]({stem}.md)\n\n{format_links(stem, headings)}\n"
    return files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    arguments = parser.parse_args()
    expected = generate_pages()
    actual = {path.name: path.read_text(encoding="utf-8") for path in OUTPUT_DIRECTORY.glob("*.md")}
    stale = sorted(name for name in expected | actual if expected.get(name) != actual.get(name))
    for name in stale:
        if arguments.check:
            print(f"docs/reference/{name} is out of date: run docs/tools/generate_reference.py")
        elif name in expected:
            (OUTPUT_DIRECTORY / name).write_text(expected[name], encoding="utf-8")
        else:
            (OUTPUT_DIRECTORY / name).unlink()
    return int(arguments.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
