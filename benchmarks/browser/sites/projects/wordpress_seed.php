<?php
// Installs an allotment society's site. Arguments: WordPress's folder, a username, a password.
[, $root, $admin, $secret] = $argv;
define('WP_INSTALLING', true);
$_SERVER['HTTP_HOST'] = '127.0.0.1';

// Replaces WordPress's sample post, page and comment, whose dates would be the day of seeding.
function wp_install_defaults($user_id)
{
    wp_insert_term('Uncategorized', 'category');
}

require "$root/wp-load.php";
require ABSPATH . 'wp-admin/includes/upgrade.php';

function must($result)
{
    if (!$result || is_wp_error($result)) {
        throw new RuntimeException('Seeding failed: ' . print_r($result, true));
    }
    return $result;
}

function seed_users($password)
{
    // Login, role.
    $rows = [
        ['secretary', 'editor'],
        ['treasurer', 'editor'],
        ['plotholder1', 'author'],
        ['plotholder12', 'author'],
        ['plotholder2', 'author'],
        ['volunteer', 'contributor'],
        ['volunteer2', 'contributor'],
        ['reader', 'subscriber'],
    ];
    foreach ($rows as [$login, $role]) {
        $user = ['user_login' => $login, 'user_email' => "$login@allotments.example"];
        must(wp_insert_user($user + ['role' => $role, 'user_pass' => $password]));
    }
}

function category_id($name)
{
    return must(get_cat_ID($name));
}

function seed_terms()
{
    // Name, parent.
    $rows = [
        ['Events', null],
        ['Past events', 'Events'],
        ['Growing', null],
        ['Fruit', 'Growing'],
        ['Vegetables', 'Growing'],
        ['Notices', null],
        ['Site notices', null],
    ];
    foreach ($rows as [$name, $parent]) {
        must(wp_insert_term($name, 'category', ['parent' => $parent ? category_id($parent) : 0]));
    }
    $tags = ['compost', 'composting', 'frost', 'pests', 'rent', 'seedlings', 'seeds', 'sheds'];
    foreach ([...$tags, 'water', 'watering'] as $name) {
        must(wp_insert_term($name, 'post_tag'));
    }
}

function add_post($title, $author, $date, $status, $fields)
{
    return must(wp_insert_post($fields + [
        'post_title' => $title,
        'post_content' => "<p>$title: the details are on the board by the main gate.</p>",
        'post_author' => get_user_by('login', $author)->ID,
        'post_date' => "$date 09:30:00",
        'post_status' => $status,
    ], true));
}

function seed_posts($admin)
{
    // Title, author, date, status, category, tags.
    $rows = [
        ['Spring seed swap 2022', 'secretary', '2022-03-05', 'publish', 'Past events', 'seeds'],
        ['Harvest supper', 'secretary', '2022-09-17', 'publish', 'Events', ''],
        ['Pruning apple trees', 'plotholder2', '2023-01-14', 'publish', 'Fruit', 'frost'],
        ['Plot rents are due', 'treasurer', '2023-01-28', 'publish', 'Notices', 'rent'],
        ['Spring seed swap', 'secretary', '2023-03-04', 'publish', 'Events', 'seeds'],
        ['Chitting potatoes', 'plotholder1', '2023-03-11', 'publish', 'Vegetables', 'frost'],
        ['Turning the compost', 'plotholder12', '2023-04-08', 'publish', 'Growing', 'compost'],
        ['Slugs on lettuces', 'plotholder12', '2023-05-06', 'publish', 'Vegetables', 'pests'],
        ['Water is off on Monday', $admin, '2023-05-20', 'publish', 'Site notices', 'water'],
        ['Netting strawberries', 'plotholder12', '2023-06-03', 'publish', 'Fruit', 'pests'],
        ['Water is back on', $admin, '2023-05-23', 'publish', 'Site notices', 'water'],
        ['Saving bean seeds', 'volunteer', '2023-06-10', 'pending', 'Vegetables', 'seeds'],
        ['Summer open day', 'secretary', '2023-06-17', 'draft', 'Events', ''],
        ['Skip hire', 'treasurer', '2023-02-11', 'publish', 'Notices', ''],
    ];
    $ids = [];
    foreach ($rows as [$title, $author, $date, $status, $category, $tags]) {
        $terms = ['post_category' => [category_id($category)], 'tags_input' => $tags];
        $ids[$title] = add_post($title, $author, $date, $status, $terms);
    }
    must(wp_trash_post($ids['Skip hire']));
    return $ids;
}

function seed_pages($admin)
{
    // Title, parent, status.
    $rows = [
        ['About the society', null, 'publish'],
        ['Committee', 'About the society', 'publish'],
        ['Plot rules', null, 'publish'],
        ['Plot rules 2019', null, 'draft'],
        ['Waiting list', null, 'publish'],
        ['Contact', null, 'publish'],
        ['Tool library', null, 'publish'],
    ];
    $ids = [];
    foreach ($rows as [$title, $parent, $status]) {
        $fields = ['post_type' => 'page', 'post_parent' => $parent ? $ids[$parent] : 0];
        $ids[$title] = add_post($title, $admin, '2022-02-01', $status, $fields);
    }
    return $ids;
}

function seed_comments($posts)
{
    // Post, author, state, text.
    $rows = [
        ['Spring seed swap', 'visitor1', '1', 'I can bring leek and chard seed.'],
        ['Chitting potatoes', 'visitor2', '1', 'Egg boxes hold them upright.'],
        ['Slugs on lettuces', 'visitor21', '1', 'Wool pellets worked on my bed.'],
        ['Slugs on lettuces', 'neighbour', '1', 'Try watering in the morning.'],
        ['Harvest supper', 'bargains', 'spam', 'Discount watches for all readers.'],
        ['Slugs on lettuces', 'visitor1', '0', 'Does copper tape last a season?'],
        ['Plot rents are due', 'paving-offers', '0', 'Pave over your plot at half price.'],
        ['Spring seed swap', 'visitor12', '0', 'May non-members come along?'],
        ['Water is back on', 'visitor2', '0', 'The tap by the east gate still drips.'],
        ['Slugs on lettuces', 'paving-offers', '0', 'No slugs live on our patios.'],
    ];
    foreach ($rows as $index => [$post, $author, $state, $text]) {
        must(wp_insert_comment([
            'comment_post_ID' => $posts[$post],
            'comment_author' => $author,
            'comment_author_email' => "$author@mail.example",
            'comment_approved' => $state,
            'comment_content' => $text,
            'comment_date' => sprintf('2023-06-%02d 18:00:00', 10 + $index),
        ]));
    }
}

function seed_menu($name, $pages, $titles)
{
    $menu = must(wp_create_nav_menu($name));
    foreach ($titles as $index => $title) {
        must(wp_update_nav_menu_item($menu, 0, [
            'menu-item-type' => 'post_type',
            'menu-item-object' => 'page',
            'menu-item-object-id' => $pages[$title],
            'menu-item-position' => $index + 1,
            'menu-item-status' => 'publish',
        ]));
    }
    return $menu;
}

wp_install('Millbrook Allotments', $admin, "$admin@allotments.example", false, '', $secret);
wp_set_current_user(1);
switch_theme('twentytwentyone');
// Otherwise the first request would remap the menus and widgets, as after any change of theme.
delete_option('theme_switched');
update_option('blogdescription', 'News from the plots');
update_option('permalink_structure', '');
// Avatars are images on an outside host.
update_option('show_avatars', 0);
// After six months, a login would stop to confirm the administrator's address.
update_option('admin_email_lifespan', PHP_INT_MAX);

seed_users($secret);
seed_terms();
seed_comments(seed_posts($admin));
$page_ids = seed_pages($admin);
$main_menu = seed_menu('Main menu', $page_ids, ['About the society', 'Plot rules', 'Contact']);
seed_menu('Main menu (old)', $page_ids, ['Committee', 'Contact']);
set_theme_mod('nav_menu_locations', ['primary' => $main_menu]);
