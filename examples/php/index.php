<?php
sleep(min((int) ($_GET['seconds'] ?? 0), 20));
echo "done\n";
