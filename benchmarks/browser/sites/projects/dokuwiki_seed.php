<?php
// Fills a wiki from the JSON on standard input. The argument is DokuWiki's folder.

define('NOSESSION', true);
require $argv[1] . '/inc/init.php';
auth_setup();

$content = json_decode(stream_get_contents(STDIN), true);

foreach ($content['users'] as $login => [$name, $groups]) {
    $mail = "$login@teekontor.example";
    if (!$auth->createUser($login, $content['password'], $name, $mail, explode(',', $groups))) {
        throw new RuntimeException("Could not create $login");
    }
}

foreach ($content['images'] as $id) {
    io_createNamespace($id, 'media');
    io_makeFileDir(mediaFN($id));
    $image = imagecreate(120, 80);
    imagecolorallocate($image, 90, 140, 110);
    imagepng($image, mediaFN($id));
}

$_SERVER['REMOTE_ADDR'] = '127.0.0.1';
foreach ($content['edits'] as [$editor, $ID, $summary, $text]) {
    sleep(1); // a revision is named by its second
    $_SERVER['REMOTE_USER'] = $editor;
    $INFO = ['userinfo' => $auth->getUserData($editor)];
    saveWikiText($ID, $text, $summary);
}

foreach (array_unique(array_column($content['edits'], 1)) as $ID) {
    idx_addPage($ID);
}
