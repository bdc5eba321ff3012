<?php
/**
 * Who may do what on the page.
 *
 * @package sitemend
 */

/**
 * A decision makes the daemon write as its own user, wherever the link is stored. So only someone who could have made
 * any such write themselves may decide.
 */
final class Sitemend_Admin_Access {
	/** What an editor has, and an author has not. */
	private const TO_LOOK = array(
		'edit_others_posts',
		'edit_published_posts',
		'read_private_posts',
		'edit_others_pages',
		'edit_published_pages',
		'read_private_pages',
	);

	/** These open menus, widgets, templates, comments, scripts' addresses, redirects and the privacy policy. */
	private const BEYOND_POSTS = array(
		'edit_theme_options',
		'moderate_comments',
		'unfiltered_html',
		'publish_pages',
		'manage_options',
		'manage_privacy_options',
	);

	/**
	 * Whether the user may see what was found on the public pages, and which addresses were changed.
	 */
	public static function may_look(): bool {
		return count( array_filter( self::TO_LOOK, 'current_user_can' ) ) === count( self::TO_LOOK );
	}

	/**
	 * Whether the user may say where this server sends requests. On a network, a site's administrator may not.
	 */
	public static function may_connect(): bool {
		return current_user_can( is_multisite() ? 'manage_network_options' : 'manage_options' );
	}

	/**
	 * Whether the user may read and edit all that the daemon's user may.
	 *
	 * @param string $login The login or email address of the daemon's user. It is empty if that is not known.
	 */
	public static function is_as_strong_as( string $login ): bool {
		$writer = get_user_by( 'login', $login ) ?: get_user_by( 'email', $login );
		if ( ! $writer ) {
			return self::may_look() && self::may_connect();
		}
		foreach ( self::content_capabilities() as $capability ) {
			if ( user_can( $writer, $capability ) && ! current_user_can( $capability ) ) {
				return false;
			}
		}
		return self::may_look();
	}

	/**
	 * Lists the capabilities that guard anything which sitemend can read or write.
	 *
	 * @return string[]
	 */
	private static function content_capabilities(): array {
		$capabilities = self::BEYOND_POSTS;
		foreach ( get_post_types( array(), 'objects' ) as $type ) {
			foreach ( array( 'edit_others_posts', 'edit_published_posts', 'edit_private_posts', 'read_private_posts' ) as $name ) {
				$capabilities[] = $type->cap->$name ?? $type->cap->edit_posts;
			}
		}
		foreach ( get_taxonomies( array(), 'objects' ) as $taxonomy ) {
			$capabilities[] = $taxonomy->cap->edit_terms;
		}
		return array_unique( $capabilities );
	}
}
