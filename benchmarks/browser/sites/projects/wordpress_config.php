<?php
// The wp-config.php that all running copies share. The environment says which copy this is.
define('DB_NAME', 'wordpress');
define('DB_USER', getenv('SITE_DB_USER'));
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:' . getenv('SITE_FOLDER') . '/db.sock');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', getenv('SITE_URL'));
define('WP_SITEURL', getenv('SITE_URL'));
$table_prefix = 'wp_';

define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
// The unpacked files are shared, so no run may change them.
define('DISALLOW_FILE_MODS', true);

defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-includes/plugin.php';
// WordPress looks up a feed's host before it applies WP_HTTP_BLOCK_EXTERNAL.
add_filter('pre_http_request', fn() => new WP_Error('http_request_not_executed', 'Offline.'));
add_filter('pre_option_upload_path', fn() => getenv('SITE_FOLDER') . '/uploads');
require_once ABSPATH . 'wp-settings.php';
