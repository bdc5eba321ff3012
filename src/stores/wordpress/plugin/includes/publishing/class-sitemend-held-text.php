<?php
/**
 * Keeps an author's refused update of a published post.
 *
 * @package sitemend
 */

/**
 * One text for each post and user. An autosave would not do: WordPress deletes it once the post has a later date.
 */
final class Sitemend_Held_Text {
	/** Is in the classic editor's form while that shows the held text. */
	const FORM_FIELD = 'sitemend_held_text';

	/** The action of the link that discards it. */
	const DISCARD = 'sitemend_discard_held_text';

	/**
	 * Keeps the texts for the current user.
	 *
	 * @param WP_Post $stored  The post, which stays as it is.
	 * @param array   $columns The refused columns, without slashes.
	 */
	public static function hold( WP_Post $stored, array $columns ): void {
		$held = array(
			'columns'  => wp_array_slice_assoc( $columns, Sitemend_Draft::COLUMNS ),
			'based_on' => self::version_of( $stored ),
		);
		update_post_meta( $stored->ID, self::key(), wp_slash( $held ) );
	}

	/**
	 * Returns the current user's held text, and whether the post is still the one that they had edited.
	 *
	 * @param WP_Post $stored The post.
	 * @return array{columns: array<string, string>, is_current: bool}|null
	 */
	public static function of( WP_Post $stored ): ?array {
		$held = get_post_meta( $stored->ID, self::key(), true );
		if ( ! isset( $held['columns'], $held['based_on'] ) ) {
			return null;
		}
		return array(
			'columns'    => $held['columns'],
			'is_current' => self::version_of( $stored ) === $held['based_on'],
		);
	}

	/**
	 * Forgets the current user's held text.
	 *
	 * @param int $id The post's number.
	 */
	public static function release( int $id ): void {
		delete_post_meta( $id, self::key() );
	}

	/**
	 * Returns the address of the link that discards it.
	 *
	 * @param int $id The post's number.
	 */
	public static function discard_address( int $id ): string {
		return wp_nonce_url( admin_url( 'admin-post.php?action=' . self::DISCARD . "&post=$id" ), self::DISCARD . $id );
	}

	/**
	 * Handles that link.
	 */
	public static function discard(): void {
		$id = (int) ( $_GET['post'] ?? 0 );
		check_admin_referer( self::DISCARD . $id );
		if ( ! current_user_can( 'edit_post', $id ) ) {
			wp_die( esc_html__( 'You may not edit this post.', 'sitemend' ), 403 );
		}
		self::release( $id );
		wp_safe_redirect( get_edit_post_link( $id, 'url' ) );
		exit;
	}

	/**
	 * Returns the meta key. Its first character keeps it out of the custom fields' box and the REST API.
	 */
	private static function key(): string {
		return '_sitemend_held_text_' . get_current_user_id();
	}

	/**
	 * Returns a hash of the post's texts.
	 *
	 * @param WP_Post $post The post.
	 */
	private static function version_of( WP_Post $post ): string {
		return hash( 'sha256', "$post->post_title\0$post->post_content\0$post->post_excerpt" );
	}
}
