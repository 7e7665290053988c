"""Fills a new Roundup tracker. It runs in Roundup's environment.

Usage: python roundup_seed.py TRACKER_HOME PASSWORD
"""

import sys

from roundup import date, instance, password

ADMINISTRATOR = "operator"
# Username, real name, organisation, phone, roles. Ids follow the order, from 3.
USERS = [
    (ADMINISTRATOR, "Site Operator", "Greenhouse", "201", "Admin"),
    ("reviewer", "First Reviewer", "Greenhouse", "202", "User"),
    ("reviewer2", "Second Reviewer", "Greenhouse", "203", "User"),
    ("oncall", "Weekday On-call", "Greenhouse", "210", "User"),
    ("oncall-night", "Night On-call", "Greenhouse", "211", "User"),
    ("contractor", "Pump Contractor", "Wellworks", "340", "User"),
    ("contractor2", "Wiring Contractor", "Wellworks Electrical", "341", "User"),
]
KEYWORDS = ["valves", "pumps", "sensors", "sensors-legacy", "dashboard", "scheduler", "docs"]
# Title, priority, status, assignee, keywords. Ids follow the order.
ISSUES = [
    ("Valve 12 stays open after a restart", "critical", "in-progress", "oncall", "valves"),
    ("Valve 1 stays open after a restart", "urgent", "chatting", "oncall-night", "valves"),
    ("Valve 21 clicks but does not open", "bug", "unread", None, "valves"),
    ("Pump 2 runs dry at night", "critical", "in-progress", "contractor", "pumps scheduler"),
    ("Pump 3 pressure drops at noon", "bug", "need-eg", "contractor", "pumps"),
    ("Humidity sensor reads 0 in bay 4", "bug", "chatting", "reviewer", "sensors"),
    ("Humidity sensor reads 100 in bay 14", "bug", "unread", None, "sensors"),
    ("Replace the wired soil probes", "feature", "deferred", "contractor2", "sensors-legacy"),
    ("Export readings to CSV", "feature", "testing", ADMINISTRATOR, "dashboard"),
    ("Export readings to PDF", "wish", "deferred", None, "dashboard"),
    ("Dashboard shows yesterday's totals", "bug", "testing", "reviewer2", "dashboard"),
    ("Night cycle starts an hour late", "urgent", "in-progress", ADMINISTRATOR, "scheduler"),
    ("Document the frost alarm", "wish", "unread", "reviewer", "docs"),
    ("Frost alarm rings twice", "urgent", "testing", "oncall", "sensors"),
    ("Pump 2 leaks at the seal", "bug", "resolved", "contractor", "pumps"),
    ("Rewire the pump relay", "feature", "chatting", "contractor", "pumps"),
    ("Valve 12 open after reboot", "bug", "resolved", None, "valves"),
    ("Calibrate the light meter", "wish", "unread", ADMINISTRATOR, "sensors"),
]
# Issue, author, text.
MESSAGES = [
    (1, "oncall", "Bay 3 flooded after the controller restarted."),
    (1, "reviewer", "The saved state is read before the relay board is ready."),
    (1, ADMINISTRATOR, "A delay of two seconds hides it. Logs attached."),
    (2, "oncall-night", "It closed by itself after ten minutes."),
    (3, "reviewer2", "The coil may be weak."),
    (4, "oncall-night", "The tank was empty at 03:00."),
    (4, "contractor", "The float switch is on order."),
    (5, "contractor", "Please send a week of readings."),
    (6, "reviewer", "Only after the misting cycle."),
    (6, "contractor2", "The connector is corroded."),
    (6, "reviewer", "Cleaned it, and the fault came back."),
    (6, "oncall", "It failed again this morning."),
    (7, "reviewer2", "The neighbouring sensor reads 61."),
    (9, ADMINISTRATOR, "Ready to try on the spare controller."),
    (11, "reviewer2", "The cache is now cleared at midnight."),
    (12, ADMINISTRATOR, "It began when the clocks changed."),
    (14, "oncall", "Both thresholds fire on a fast drop."),
    (15, "contractor", "Fitted a new seal."),
]
FILES = [(1, "valve12.log"), (1, "valve12-retry.log"), (4, "tank-levels.txt")]
LISTING = "@columns=id,activity,title,assignedto,status&@sort=id&@pagesize=50&"
OPEN = "status=-1,1,2,3,4,5,6,7"
# Name, owner, filter.
QUERIES = [
    ("Open valve bugs", ADMINISTRATOR, f"@filter=keyword,status&keyword=1&{OPEN}"),
    ("Open sensor bugs", ADMINISTRATOR, f"@filter=keyword,status&keyword=3&{OPEN}"),
    ("Ready to test", ADMINISTRATOR, "@filter=status&status=6"),
    ("Wish list", "reviewer", "@filter=priority&priority=5"),
]


def main(home: str, secret: str) -> None:
    db = instance.open(home).open("admin")
    hashed = password.Password(secret, config=db.config)
    for name, realname, organisation, phone, roles in USERS:
        details = {"realname": realname, "organisation": organisation, "phone": phone}
        address = f"{name}@greenhouse.invalid"
        db.user.create(username=name, password=hashed, address=address, roles=roles, **details)
    for name in KEYWORDS:
        db.keyword.create(name=name)
    for number, (title, priority, status, assignee, keywords) in enumerate(ISSUES, 1):
        messages = [(author, text) for issue, author, text in MESSAGES if issue == number]
        db.setCurrentUser(messages[0][0] if messages else ADMINISTRATOR)
        files = [
            db.file.create(name=name, type="text/plain", content=f"Recorded for: {title}\n")
            for issue, name in FILES
            if issue == number
        ]
        db.issue.create(
            title=title,
            priority=priority,
            status=status,
            assignedto=assignee and db.user.lookup(assignee),
            keyword=keywords.split(),
            files=files,
            messages=[
                db.msg.create(author=db.user.lookup(author), date=date.Date("."), content=text)
                for author, text in messages
            ],
        )
    db.setCurrentUser(ADMINISTRATOR)
    db.issue.set("17", superseder=["1"])
    for name, owner, terms in QUERIES:
        db.setCurrentUser(owner)
        user = db.getuid()
        private_for = user if owner == ADMINISTRATOR else None
        query = db.query.create(
            klass="issue", name=name, url=LISTING + terms, private_for=private_for
        )
        db.user.set(user, queries=[*db.user.get(user, "queries"), query])
    db.commit()
    db.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
