import re

from ralph_bot.onboarding.detection.proposal import Proposal, as_gates, step
from ralph_bot.project.files import Project

_SETUP_JAVA = "actions/setup-java@dded0888837ed1f317902acf8a20df0ad188d165 # v5.0.0"
_GRADLE = ("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
_OTHER_BUILD = re.compile(r"deploy|release|publish|sonar|native|skipTests")
_VERSION = re.compile(
    r"(?:<(?:java\.version|maven\.compiler\.(?:release|source))>|JavaLanguageVersion\.of\(|JavaVersion\.VERSION_)"
    r"(?:1[._])?(\d+)"
)


def propose(project: Project) -> Proposal | None:
    if not project.first("pom.xml", *_GRADLE):
        return None
    build = project.text("pom.xml", *_GRADLE)
    if project.first("pom.xml"):
        kind, run = "Maven", f"{_launcher(project, 'mvnw', 'mvn')} --batch-mode"
        test, fix = f"{run} verify{_maven_options(project)}", f"{run} spotless:apply"
    else:
        kind, run = "Gradle", f"{_launcher(project, 'gradlew', 'gradle')} --no-daemon"
        test, fix = f"{run} check", f"{run} spotlessApply"
    stated = _VERSION.search(build)
    # A JDK compiles for older releases, and the build tools themselves need 17.
    version = max(int(stated[1]), 17) if stated else 21
    return Proposal(
        [f"Java ({kind})"],
        fix=[fix] if "spotless" in build else [],
        gates=as_gates(test=test),
        toolchain=[step(_SETUP_JAVA, {"distribution": "temurin", "java-version": str(version)})],
    )


def _maven_options(project: Project) -> str:
    """Return the profiles with which CI tests, and skip the signing for which only a release has the key."""
    workflows = (path.read_text(errors="replace") for path in sorted(project.root.glob(".github/workflows/*.y*ml")))
    lines = (line for text in workflows if "pull_request" in text for line in text.splitlines())
    tested = "\n".join(line for line in lines if re.search("mvn|maven", line) and not _OTHER_BUILD.search(line))
    profiles = re.findall(r" -P ?[\w,.-]+", tested)[:1]
    return "".join(profiles) + (" -Dgpg.skip" if "maven-gpg-plugin" in project.text("pom.xml") else "")


def _launcher(project: Project, wrapper: str, program: str) -> str:
    if not project.first(wrapper):
        return program
    # A wrapper that was committed on Windows is not executable.
    return f"./{wrapper}" if (project.root / wrapper).stat().st_mode & 0o100 else f"sh {wrapper}"
