"""`ralph run` prints the agent's answers."""

from tests.rig.agent import says
from tests.rig.laptop import prd


def test_a_question_in_place_of_a_plan_is_answered_for_one_call(laptop, agent):
    laptop.commit({"question.md": "How do I turn the widget on?\n"})
    agent.once("plan", says(outcome="answer", answer="Press it.\nTwice."))
    assert "  | Press it.\n  | Twice.\n" in laptop.expect(0, "run", "question.md")
    assert agent.calls == ["plan"]


def test_a_note_on_finished_work_gets_its_answer(laptop, agent):
    laptop.commit({"prd.json": prd("One"), "AGENTS.md": "Be brief.\n"})
    laptop.expect(0, "run")
    commits = laptop.subjects
    laptop.expect(0, "note", "Why this name?")
    agent.once("feedback", says(outcome="answer", answer="It is short."))
    assert "The agent replies:\n  | It is short." in laptop.expect(0, "run")
    assert laptop.subjects == commits
