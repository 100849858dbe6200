resources: [manifest.yaml]
configMapGenerator:
  - name: php
    files: [index.php, nginx.conf, php-fpm.conf]
