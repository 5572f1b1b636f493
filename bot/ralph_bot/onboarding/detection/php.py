from ralph_bot.onboarding.detection.proposal import Proposal, as_gates
from ralph_bot.project.files import Project


def propose(project: Project) -> Proposal | None:
    if not project.first("composer.json"):
        return None
    gates = {"test": "vendor/bin/phpunit"} if project.first("phpunit.xml", "phpunit.xml.dist") else {}
    if "test" in project.table("composer.json", "scripts"):
        gates = {"test": "composer test"}
    # GitHub's runners have PHP and Composer.
    return Proposal(["PHP"], setup=["composer install"], gates=as_gates(**gates))
