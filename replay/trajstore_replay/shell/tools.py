"""What is known of tools that no reader of logs maps to an action: those of MCP servers, and subagents."""

import re

from trajstore_replay.log.roles import word_set

# Their tools act on a service, a browser or the agent's own notes, and not on the workspace.
_SERVICES = word_set("""
    linear github gitlab jira atlassian confluence notion slack sentry asana trello figma datadog grafana context7 exa
    brave tavily perplexity firecrawl deepwiki playwright puppeteer chrome browser thinking memory gmail
    calendar posthog
""")
_READING = word_set("""
    get list search read query fetch find view show describe resolve lookup inspect status info diagnostics
    overview think todo todos plan wait sleep notify message ask question
""")
_WRITING = word_set("""
    write edit replace insert delete remove rename move copy patch apply fix format run exec execute shell command save
    download checkout clone generate install create upload modify change rewrite refactor append restore revert reset
    conflict conflicts and
""")
_ON_THE_WORKSPACE = word_set("download checkout clone save")
# Subagents that their harness gives no tool for editing.
_READING_AGENTS = word_set("explore explorer plan claude-code-guide codebase_investigator cli_help")


def tool_only_reads(name: str) -> bool:
    server, _, tool = name.removeprefix("mcp__").rpartition("__")
    words = _words(tool)
    if not _SERVICES.isdisjoint(_words(server)):
        return words.isdisjoint(_ON_THE_WORKSPACE)
    return not words.isdisjoint(_READING) and words.isdisjoint(_WRITING)


def subagent_kind(arguments: str) -> str:
    found = re.search(r'"(?:subagent_type|agent_type|agent_name)": *"([^"]{1,100})"', arguments)
    return found[1] if found else ""


def subagent_only_reads(kind: str) -> bool:
    return kind.lower() in _READING_AGENTS


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+", name)}
