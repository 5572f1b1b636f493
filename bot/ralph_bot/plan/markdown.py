"""Stories under Markdown headings."""

import re

from markdown_it import MarkdownIt

from ralph_bot.plan.story import Plan, Story

_STORY_HEADING = re.compile(r"(?P<id>[A-Za-z]+-\d+)\s*[:.]?\s+(?P<title>.+)")
_BOX = re.compile(r"\[[ xX]\]\s+")


def read_markdown(text: str) -> Plan | None:
    tokens = MarkdownIt().parse(text)
    stories: list[Story] = []
    context: list[str] = []
    story, depth = None, ""
    for index, token in enumerate(tokens):
        if token.type != "inline":
            continue
        opener = tokens[index - 1]
        if opener.type == "heading_open":
            if heading := _STORY_HEADING.fullmatch(token.content):
                story, depth = Story(id=heading["id"], title=heading["title"], priority=len(stories) + 1), opener.tag
                stories.append(story)
                continue
            if opener.tag <= depth:
                story = None
        if story is None:
            context.append(token.content)
        elif tokens[index - 2].type == "list_item_open":
            story.acceptance_criteria.append(_BOX.sub("", token.content, count=1))
        elif "acceptance criteria" not in token.content.lower():
            story.description = f"{story.description}\n\n{token.content}".strip()
    return Plan(user_stories=stories, context="\n".join(context)) if stories else None
