"""Tasks in WordPress's administration screens. None needs the block editor."""

from sites.serving import Site
from sites.wordpress_site import query

from tasks import Task

ROLES = {
    "operator": "administrator",
    "secretary": "editor",
    "treasurer": "editor",
    "plotholder1": "author",
    "plotholder12": "author",
    "plotholder2": "author",
    "volunteer": "contributor",
    "volunteer2": "contributor",
    "reader": "subscriber",
}
# Each category's parent.
CATEGORIES = {
    "Uncategorized": "",
    "Events": "",
    "Past events": "Events",
    "Growing": "",
    "Fruit": "Growing",
    "Vegetables": "Growing",
    "Notices": "",
    "Site notices": "",
}
# Each post's status and category.
POSTS = {
    "Spring seed swap 2022": ("publish", "Past events"),
    "Harvest supper": ("publish", "Events"),
    "Pruning apple trees": ("publish", "Fruit"),
    "Plot rents are due": ("publish", "Notices"),
    "Spring seed swap": ("publish", "Events"),
    "Chitting potatoes": ("publish", "Vegetables"),
    "Turning the compost": ("publish", "Growing"),
    "Slugs on lettuces": ("publish", "Vegetables"),
    "Water is off on Monday": ("publish", "Site notices"),
    "Netting strawberries": ("publish", "Fruit"),
    "Water is back on": ("publish", "Site notices"),
    "Saving bean seeds": ("pending", "Vegetables"),
    "Summer open day": ("draft", "Events"),
    "Skip hire": ("trash", "Notices"),
}
TERMS = "wp_terms JOIN wp_term_taxonomy USING (term_id)"


def _roles(site: Site) -> dict[str, str]:
    # The value is a serialised PHP array, whose only string is the role.
    sql = """SELECT user_login, SUBSTRING_INDEX(SUBSTRING_INDEX(meta_value, '"', 2), '"', -1)
        FROM wp_users JOIN wp_usermeta ON user_id = ID WHERE meta_key = 'wp_capabilities'"""
    return dict(query(site, sql))


def _added_account(site: Site) -> bool:
    account = """SELECT user_email, TRIM(TRAILING '/' FROM user_url) FROM wp_users
        WHERE user_login = 'beekeeper'"""
    settings = """SELECT option_name, option_value FROM wp_options
        WHERE option_name IN ('blogname', 'blogdescription', 'start_of_week', 'default_role')"""
    expected = {
        "blogname": "Millbrook Allotments",
        "blogdescription": "News from the plots and hives",
        "start_of_week": "0",
        "default_role": "subscriber",
    }
    return (
        _roles(site) == ROLES | {"beekeeper": "author"}
        and query(site, account) == [("hives@allotments.example", "https://hives.example")]
        and dict(query(site, settings)) == expected
    )


def _refiled_post(site: Site) -> bool:
    parents = f"""SELECT name, COALESCE((SELECT name FROM wp_terms WHERE term_id = parent), '')
        FROM {TERMS} WHERE taxonomy = 'category'"""
    details = f"SELECT slug, description FROM {TERMS} WHERE name = 'Soil care'"
    posts = f"""SELECT post_title, post_status, name
        FROM {TERMS} JOIN wp_term_relationships USING (term_taxonomy_id)
        JOIN wp_posts ON ID = object_id
        WHERE taxonomy = 'category' AND post_status != 'auto-draft'"""
    expected = POSTS | {"Turning the compost": ("publish", "Soil care")}
    return (
        sorted(query(site, parents)) == sorted((CATEGORIES | {"Soil care": "Growing"}).items())
        and query(site, details) == [("soil", "Compost, mulch and manure")]
        and sorted(query(site, posts)) == sorted((key, *rest) for key, rest in expected.items())
    )


def _moderated(site: Site) -> bool:
    states = query(site, "SELECT comment_ID, comment_approved FROM wp_comments")
    expected = {str(n): "spam" if n in {5, 7, 10} else "1" for n in range(1, 11)}
    return dict(states) == expected | {"9": "0"}


def _promoted_and_pruned(site: Site) -> bool:
    tags = query(site, f"SELECT name FROM {TERMS} WHERE taxonomy = 'post_tag' ORDER BY name")
    used = [("compost",), ("frost",), ("pests",), ("rent",), ("seeds",), ("water",)]
    return tags == used and _roles(site) == ROLES | {"plotholder12": "editor"}


TASKS: list[Task] = [
    Task(
        "wordpress-add-account",
        'Give our beekeeper an Author account with the username "beekeeper", the email address '
        "hives@allotments.example and the website https://hives.example. Any password will do. "
        'Then change the site\'s tagline to "News from the plots and hives", and make its week '
        "start on Sunday.",
        "/wp-admin/",
        _added_account,
    ),
    Task(
        "wordpress-refile-post",
        'Create a category "Soil care" under "Growing", with the slug "soil" and the description '
        '"Compost, mulch and manure". Then file the post "Turning the compost" in the new '
        "category and in no other.",
        "/wp-admin/",
        _refiled_post,
    ),
    Task(
        "wordpress-moderate-comments",
        'Mark every comment by "paving-offers" as spam. Approve all other comments that await '
        'moderation, except those on posts in the category "Site notices", which must keep '
        "waiting.",
        "/wp-admin/",
        _moderated,
    ),
    Task(
        "wordpress-promote-and-prune",
        "Of the users whose role is Author, make the one with the most posts an Editor. Then "
        "delete every tag that no post uses.",
        "/wp-admin/",
        _promoted_and_pruned,
    ),
]
